import sqlalchemy as sa

from tests.tools.calls import chain, solve, think
from thoughtline.core.log import chains, sessions
from thoughtline.db import reads, snapshots, tables, writes

ROWS_READ = sa.text(
    "SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_xact_user_tables"
    " WHERE relname IN ('chains', 'sessions')"
)


def test_finding_candidates_reads_few_rows_before_postgres_has_statistics(postgres, start_server):
    team = start_server(postgres.create()).team()
    caller = team.caller("ana")
    stored = [sessions.new(caller, f"Session {number}") for number in range(2_000)]

    @writes
    def store(tx):
        tx.insert_many(tables.sessions, [sessions.to_row(caller.workspace_id, s) for s in stored])
        for session in stored:
            tx.compiled_rows(*chains.write(caller, session, chains.Chain()))

    @snapshots
    def look(tx):
        before = tx.value(ROWS_READ)
        (latest,), _ = chains.candidates(tx, caller, number=2)
        return latest.session.id, tx.value(ROWS_READ) - before

    team.run(store)
    latest_id, rows_read = team.run(look)
    assert latest_id == stored[-1].id
    assert rows_read < 2 * chains.FINISHED_CANDIDATES


def test_an_overtaken_chain_is_read_only_for_the_number_that_it_expects(team, ana):
    abandoned = think(ana, "Why do emails bounce?")["sessionId"]
    solve(ana, "Invoices round wrongly.", "The ledger rounds invoices twice.")
    latest, caller = chain(ana, "The cart is slow.", "Profile it.")["sessionId"], team.caller("ana")

    def read(number):
        recent, _ = team.run(lambda db: reads(chains.candidates)(db, caller, number=number))
        return [(each.session.id, each.chain.is_overtaken) for each in recent]

    assert read(3) == [(latest, False)]
    assert read(2) == [(latest, False), (abandoned, True)]
