"""The yardstick for small queries: a FastAPI route that commits one row, as durably as the service does."""

import sqlalchemy as sa
from fastapi import FastAPI
from pydantic import BaseModel

from veilstat_app.database import Database
from veilstat_app.settings import Settings

notes = sa.Table("notes", sa.MetaData(), sa.Column("id", sa.Integer, primary_key=True), sa.Column("sql", sa.Text))


class Note(BaseModel):
    sql: str


def create_app():
    app, database, insert = FastAPI(), Database(Settings()), notes.insert()
    notes.create(database.engine, checkfirst=True)

    @app.post("/notes")
    def note(note: Note):
        with database.writing() as connection:
            connection.execute(insert, {"sql": note.sql})
        return {"status": "done"}

    return app
