"""Platform facts. Dtypes, formats and SoCs are plain strings: the enum names without their prefix."""
