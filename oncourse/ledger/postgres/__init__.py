"""A home in Postgres: its connection, its format, leases that can be lost, and the queues."""
