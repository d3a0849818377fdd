"""Makes the documentation of Ascend's aclnn operators executable."""
