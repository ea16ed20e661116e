"""The gate's checks on what an attempt delivered."""
