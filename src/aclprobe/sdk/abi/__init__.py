"""What runs behind the exported C functions, inside the calling program."""
