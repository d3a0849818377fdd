"""Follows an entry point over symbolic arguments, and recovers its checks."""
