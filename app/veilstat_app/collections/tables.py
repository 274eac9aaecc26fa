"""What the database holds of collections. No report is kept: only that a ticket was used, and each round's tally."""

import sqlalchemy as sa

from veilstat_app.tables import Serial, metadata

# Whatever changes a collection's tickets, questions or rounds first locks its row here.
collections = sa.Table(
    "collections",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("declaration", sa.Text, nullable=False),
    sa.Column("closed", sa.Boolean, nullable=False),
    sa.Column("issued", sa.BigInteger, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
)

# Counted in people.
collection_grants = sa.Table(
    "collection_grants",
    metadata,
    sa.Column("collection", sa.ForeignKey("collections.name"), primary_key=True),
    sa.Column("analyst", sa.ForeignKey("callers.name"), primary_key=True),
    sa.Column("people", sa.BigInteger),  # NULL once revoked
    sa.Column("spent", sa.BigInteger, nullable=False),
)

questions = sa.Table(
    "questions",
    metadata,
    sa.Column("number", Serial, primary_key=True),
    sa.Column("id", sa.Text, nullable=False, unique=True),
    sa.Column("collection", sa.ForeignKey("collections.name"), nullable=False),
    sa.Column("caller", sa.ForeignKey("callers.name"), nullable=False),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("request", sa.Text, nullable=False),
    sa.Column("people", sa.BigInteger, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("due", sa.Boolean, nullable=False),  # its last round has ended, and what follows is not yet worked out
    sa.Column("claim", sa.Text, unique=True),  # from the request's Idempotency-Key
    sa.Column("result", sa.Text),
    sa.Index("ix_questions_due", "collection", "due"),
)

rounds = sa.Table(
    "rounds",
    metadata,
    sa.Column("number", Serial, primary_key=True),
    sa.Column("question", sa.ForeignKey("questions.id"), nullable=False),
    sa.Column("collection", sa.ForeignKey("collections.name"), nullable=False),
    sa.Column("open", sa.Boolean, nullable=False),
    sa.Column("wanted", sa.BigInteger, nullable=False),
    sa.Column("working", sa.BigInteger, nullable=False),
    sa.Column("reports", sa.BigInteger, nullable=False),
    sa.Column("lapsed", sa.BigInteger, nullable=False),
    sa.Column("shape", sa.Text, nullable=False),  # the task's, which is all that reading the reports needs
    sa.Column("tally", sa.LargeBinary),  # little-endian 64-bit integers
    sa.Column("task", sa.Text, nullable=False),
    sa.CheckConstraint("working >= 0 AND working + reports <= wanted", name="within_wanted"),
    sa.Index("ix_rounds_open", "collection", "open"),
    sa.Index("ix_rounds_question", "question"),
)

# A ticket is unused until it has a round. It then works until its deadline, and ends as reported or as lapsed.
tickets = sa.Table(
    "tickets",
    metadata,
    sa.Column("hash", sa.Text, primary_key=True),
    sa.Column("collection", sa.ForeignKey("collections.name"), nullable=False),
    sa.Column("round", sa.ForeignKey("rounds.number")),
    sa.Column("deadline", sa.Double),  # NULL unless it is working
    sa.Column("reported", sa.Boolean, nullable=False),
    sa.Index(
        "ix_tickets_deadline",
        "collection",
        "deadline",
        sqlite_where=sa.text("deadline IS NOT NULL"),
        postgresql_where=sa.text("deadline IS NOT NULL"),
    ),
)
