"""The SQL that tells which processes are alive."""

# These read procrastinate's table of workers. Its own `prune_stalled_workers` has one timeout for
# all, knows nothing of a restart, and would wait for a lease that a frozen process has locked.
# No heartbeat is possible while the server is down, so each timeout restarts with the server.
ALIVE = (
    "greatest(last_heartbeat, pg_postmaster_start_time()) > "
    "clock_timestamp() - make_interval(secs => patience)"
)
MEMBERS = "members JOIN procrastinate_workers ON id = worker"
# A worker that froze in a transaction holds locks until its connections are terminated.
DISCONNECT_DEAD = (
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = session_user AND "
    "pid != pg_backend_pid() AND state != 'idle' AND datname = current_database() AND "
    f"application_name IN (SELECT application FROM {MEMBERS} WHERE NOT {ALIVE})"
)
