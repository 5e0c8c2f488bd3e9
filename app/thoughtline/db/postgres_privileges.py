"""What the role that Thoughtline connects as may not do, and the statement that would allow it."""

import sqlalchemy as sa

from thoughtline.db import tables
from thoughtline.db.transaction import Tx

_ROLE = sa.text(
    """
    SELECT quote_ident(current_user) AS role,
           quote_ident(current_schema()) AS schema,
           has_schema_privilege(current_schema(), 'CREATE') AS may_create,
           current_setting('transaction_read_only')::boolean AS is_read_only
    """
)
_OURS = "FROM pg_class WHERE relname = ANY(:names) AND pg_table_is_visible(oid)"
_NOT_OWNED = sa.text(
    f"SELECT quote_ident(pg_get_userbyid(relowner)) {_OURS} AND NOT pg_has_role(relowner, 'USAGE')"
)
_OUT_OF_REACH = sa.text(
    f"""
    SELECT relname {_OURS} AND NOT CASE relkind
        WHEN 'S' THEN has_sequence_privilege(oid, 'USAGE, UPDATE')
        ELSE has_table_privilege(oid, 'SELECT') AND has_table_privilege(oid, 'INSERT')
            AND has_table_privilege(oid, 'UPDATE') AND has_table_privilege(oid, 'DELETE')
    END ORDER BY 1
    """
)


def lacking(tx: Tx, *, to_migrate: bool) -> str | None:
    if tx.connection.dialect.name != "postgresql":
        return None
    ((role, schema, may_create, is_read_only),) = tx.rows(_ROLE)
    names = list(tables.metadata.tables)
    given = {"names": [*names, *(f"{name}_id_seq" for name in names)]}
    if is_read_only:
        return "the database is read-only. Connect to the primary, and not to a standby."
    if to_migrate and (owner := tx.value(_NOT_OWNED, given)):
        return (
            f"the role {role} may not alter the tables, which belong to {owner}. "
            f"Run `thoughtline migrate` as {owner}."
        )
    if to_migrate and not may_create:
        return (
            f"the role {role} may not create tables. Have the database's owner run "
            f"`GRANT USAGE, CREATE ON SCHEMA {schema or 'public'} TO {role}`."
        )
    if denied := tx.values(_OUT_OF_REACH, given):
        others = f" and {len(denied) - 1} more" if denied[1:] else ""
        return (
            f"the role {role} lacks privileges on {denied[0]}{others}. Have their owner run "
            f"`GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA {schema} TO {role}; "
            f"GRANT USAGE ON ALL SEQUENCES IN SCHEMA {schema} TO {role}`."
        )
    return None
