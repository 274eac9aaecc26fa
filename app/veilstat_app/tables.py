"""The database's layout. Amounts of budget are whole ledger units; times are seconds since 1970."""

import sqlalchemy as sa

metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "ck": "ck_%(table_name)s_%(constraint_name)s",
    }
)
Serial = sa.BigInteger().with_variant(sa.Integer, "sqlite")

callers = sa.Table(
    "callers",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("key_hash", sa.Text, unique=True),  # NULL once revoked
    sa.Column("created_at", sa.Double, nullable=False),
)

# A row is never deleted, so that a name keeps its cap and its spend.
datasets = sa.Table(
    "datasets",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("declaration", sa.Text),  # NULL once deleted
    sa.Column("pending", sa.Text),  # a mended declaration that waits for the next upload
    sa.Column("version", sa.Integer, nullable=False),  # rises with every upload and deletion
    sa.Column("file", sa.Text),
    sa.Column("people", sa.Double),  # the public count: declared or noisy
    sa.Column("people_error", sa.Double),
    sa.Column("delta", sa.Double, nullable=False),
    sa.Column("cap", sa.BigInteger, nullable=False),
    sa.Column("spent", sa.BigInteger, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.CheckConstraint("spent >= 0 AND spent <= cap", name="within_cap"),
)

# Table files that no dataset names, and that may still be on disk.
discards = sa.Table(
    "discards",
    metadata,
    sa.Column("file", sa.Text, primary_key=True),
    sa.Column("due", sa.Double, nullable=False),
)

grants = sa.Table(
    "grants",
    metadata,
    sa.Column("dataset", sa.ForeignKey("datasets.name"), primary_key=True),
    sa.Column("analyst", sa.ForeignKey("callers.name"), primary_key=True),
    sa.Column("cap", sa.BigInteger),  # NULL once revoked
    sa.Column("spent", sa.BigInteger, nullable=False),
)

# The ledger's entries. A row is written with its charge, and gains its result later.
releases = sa.Table(
    "releases",
    metadata,
    sa.Column("number", Serial, primary_key=True),
    sa.Column("id", sa.Text, nullable=False, unique=True),
    sa.Column("dataset", sa.ForeignKey("datasets.name"), nullable=False),
    sa.Column("version", sa.Integer, nullable=False),
    sa.Column("caller", sa.ForeignKey("callers.name"), nullable=False),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("mechanism", sa.Text, nullable=False),
    sa.Column("units", sa.BigInteger, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("progress", sa.Double, nullable=False),
    sa.Column("lease", sa.Double),  # while running: when the release is given up, unless its process renews this
    sa.Column("fingerprint", sa.Text),  # the same for repeats of a request; NULL after a failure
    sa.Column("claim", sa.Text, unique=True),  # stops two copies of one request from both paying
    sa.Column("request", sa.Text, nullable=False),
    sa.Column("result", sa.Text),
    sa.Index("ix_releases_history", "dataset", "number"),
    sa.Index("ix_releases_spend", "dataset", "caller", "mechanism", "created_at", "units"),
    sa.Index("ix_releases_fingerprint", "fingerprint"),
    sa.Index(
        "ix_releases_lease",
        "lease",
        sqlite_where=sa.text("lease IS NOT NULL"),
        postgresql_where=sa.text("lease IS NOT NULL"),
    ),
)

# What the steward did to a dataset.
acts = sa.Table(
    "acts",
    metadata,
    sa.Column("number", Serial, primary_key=True),
    sa.Column("dataset", sa.ForeignKey("datasets.name"), nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("act", sa.Text, nullable=False),
    sa.Column("analyst", sa.ForeignKey("callers.name")),
    sa.Column("units", sa.BigInteger),
)
