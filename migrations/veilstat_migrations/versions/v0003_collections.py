"""Collections of locally randomized reports."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "collections",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("declaration", sa.Text(), nullable=False),
        sa.Column("closed", sa.Boolean(), nullable=False),
        sa.Column("issued", sa.BigInteger(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_collections")),
    )
    op.create_table(
        "collection_grants",
        sa.Column("collection", sa.Text(), nullable=False),
        sa.Column("analyst", sa.Text(), nullable=False),
        sa.Column("people", sa.BigInteger(), nullable=True),
        sa.Column("spent", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["analyst"], ["callers.name"], name=op.f("fk_collection_grants_analyst")),
        sa.ForeignKeyConstraint(["collection"], ["collections.name"], name=op.f("fk_collection_grants_collection")),
        sa.PrimaryKeyConstraint("collection", "analyst", name=op.f("pk_collection_grants")),
    )
    op.create_table(
        "questions",
        sa.Column("number", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("collection", sa.Text(), nullable=False),
        sa.Column("caller", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("request", sa.Text(), nullable=False),
        sa.Column("people", sa.BigInteger(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("due", sa.Boolean(), nullable=False),
        sa.Column("claim", sa.Text(), nullable=True),
        sa.Column("result", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["caller"], ["callers.name"], name=op.f("fk_questions_caller")),
        sa.ForeignKeyConstraint(["collection"], ["collections.name"], name=op.f("fk_questions_collection")),
        sa.PrimaryKeyConstraint("number", name=op.f("pk_questions")),
        sa.UniqueConstraint("claim", name=op.f("uq_questions_claim")),
        sa.UniqueConstraint("id", name=op.f("uq_questions_id")),
    )
    op.create_index("ix_questions_due", "questions", ["collection", "due"], unique=False)
    op.create_table(
        "rounds",
        sa.Column("number", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("question", sa.Text(), nullable=False),
        sa.Column("collection", sa.Text(), nullable=False),
        sa.Column("open", sa.Boolean(), nullable=False),
        sa.Column("wanted", sa.BigInteger(), nullable=False),
        sa.Column("working", sa.BigInteger(), nullable=False),
        sa.Column("reports", sa.BigInteger(), nullable=False),
        sa.Column("lapsed", sa.BigInteger(), nullable=False),
        sa.Column("shape", sa.Text(), nullable=False),
        sa.Column("tally", sa.LargeBinary(), nullable=True),
        sa.Column("task", sa.Text(), nullable=False),
        sa.CheckConstraint("working >= 0 AND working + reports <= wanted", name=op.f("ck_rounds_within_wanted")),
        sa.ForeignKeyConstraint(["collection"], ["collections.name"], name=op.f("fk_rounds_collection")),
        sa.ForeignKeyConstraint(["question"], ["questions.id"], name=op.f("fk_rounds_question")),
        sa.PrimaryKeyConstraint("number", name=op.f("pk_rounds")),
    )
    op.create_index("ix_rounds_open", "rounds", ["collection", "open"], unique=False)
    op.create_index("ix_rounds_question", "rounds", ["question"], unique=False)
    op.create_table(
        "tickets",
        sa.Column("hash", sa.Text(), nullable=False),
        sa.Column("collection", sa.Text(), nullable=False),
        sa.Column("round", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=True),
        sa.Column("deadline", sa.Double(), nullable=True),
        sa.Column("reported", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["collection"], ["collections.name"], name=op.f("fk_tickets_collection")),
        sa.ForeignKeyConstraint(["round"], ["rounds.number"], name=op.f("fk_tickets_round")),
        sa.PrimaryKeyConstraint("hash", name=op.f("pk_tickets")),
    )
    op.create_index(
        "ix_tickets_deadline",
        "tickets",
        ["collection", "deadline"],
        unique=False,
        sqlite_where=sa.text("deadline IS NOT NULL"),
        postgresql_where=sa.text("deadline IS NOT NULL"),
    )
