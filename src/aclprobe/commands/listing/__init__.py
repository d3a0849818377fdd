"""What can be done with each contract, for `aclprobe contracts`."""
