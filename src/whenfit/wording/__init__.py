"""Facts into sentences. These are pure functions, and they sit below `deploy` because the ledger stores reasons."""
