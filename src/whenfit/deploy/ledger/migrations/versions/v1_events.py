"""Format 1: one table of events, which the database itself refuses to change."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None

_REFUSAL = "'the whenfit ledger is append-only'"


def upgrade() -> None:
    op.create_table(
        "whenfit_events",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("recorded_at", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False, index=True),
        sa.Column("segment", sa.Text, index=True),
        sa.Column("body", sa.Text, nullable=False),
    )
    if op.get_bind().dialect.name == "sqlite":
        for change in ("update", "delete"):
            op.execute(
                f"CREATE TRIGGER whenfit_no_{change} BEFORE {change} ON whenfit_events "
                f"BEGIN SELECT RAISE(ABORT, {_REFUSAL}); END"
            )
        return
    op.execute(
        "CREATE OR REPLACE FUNCTION whenfit_refuse() RETURNS trigger LANGUAGE plpgsql "
        f"AS $$ BEGIN RAISE EXCEPTION {_REFUSAL}; END $$"
    )
    op.execute(
        "CREATE TRIGGER whenfit_no_change BEFORE UPDATE OR DELETE OR TRUNCATE ON whenfit_events "
        "EXECUTE FUNCTION whenfit_refuse()"
    )
