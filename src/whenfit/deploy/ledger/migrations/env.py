"""Alembic's entrance. It runs inside the transaction that the ledger opened."""

from alembic import context

context.configure(**context.config.attributes)
context.run_migrations()
