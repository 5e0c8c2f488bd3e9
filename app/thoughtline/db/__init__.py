"""Tables, connections, migrations, and all that differs between Postgres and SQLite."""
