"""Where sessions are kept."""

import sqlalchemy as sa

from veilstat_app.tables import metadata

sessions = sa.Table(
    "sessions",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("release", sa.ForeignKey("releases.id"), nullable=False),  # its dataset, version, owner and price
    sa.Column("shared", sa.Boolean, nullable=False),
    sa.Column("closed", sa.Boolean, nullable=False),
    sa.Column("columns", sa.Text, nullable=False),  # their schema, as JSON
    sa.Column("rows", sa.Double, nullable=False),  # the noisy number of rows that the hypothesis stands for
    sa.Column("typical_error", sa.Double, nullable=False),
    sa.Column("answer_units", sa.Double, nullable=False),  # the price of one direct count with that error
    sa.Column("reserve", sa.Text, nullable=False),  # the epsilon or rho kept for checks, as an exact fraction
    sa.Column("updates", sa.Integer, nullable=False),
    sa.Column("first_threshold", sa.Double, nullable=False),
    sa.Column("last_threshold", sa.Double, nullable=False),
    sa.Column("misses", sa.Integer, nullable=False),
    sa.Column("secret", sa.BigInteger, nullable=False),  # the noise on this round's threshold: never shown
    sa.Column("checks", sa.BigInteger, nullable=False),
    sa.Column("answers", sa.BigInteger, nullable=False),
    sa.Column("revision", sa.Integer, nullable=False),  # of the weights
)

# Apart from the row that every check rewrites, because they are large. Each is an array in NumPy's format.
session_arrays = sa.Table(
    "session_arrays",
    metadata,
    sa.Column("session", sa.ForeignKey("sessions.id"), primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),  # a column of the hypothesis's points, or "=weights"
    sa.Column("content", sa.LargeBinary, nullable=False),
)
