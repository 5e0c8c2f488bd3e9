"""Runs on the connection that `thoughtline migrate` opened and locked."""

from alembic import context

from thoughtline.db import tables

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=tables.metadata,
    transactional_ddl=True,
    # SQLite alters a table by copying it.
    render_as_batch=True,
)
context.run_migrations()
