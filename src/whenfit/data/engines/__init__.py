"""Where queries run when a table is in partitions: the cache, and Spark."""
