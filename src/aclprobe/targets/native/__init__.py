"""A CANN toolkit, called through its C ABI."""
