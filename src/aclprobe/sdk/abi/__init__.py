"""What runs behind the exported C functions, in a server process that the calling program starts."""
