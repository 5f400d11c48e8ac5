"""What runs in the processes that hold a user's code. `targets.pool` is the other end."""
