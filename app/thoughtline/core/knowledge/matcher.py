"""A workspace's knowledge in memory. One index serves all of its projects."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from thoughtline.core import analysis, projects
from thoughtline.core.knowledge import key_terms, knowledge
from thoughtline.core.knowledge.key_terms import Terms, Trigger
from thoughtline.models import Knowledge

# One word of a longer key is enough only while few other keys have it too.
DISTINCTIVE_AMONG = 3
# A prefix such as `db` in `db.port` triggers only this many entries, to limit noise.
ENTRIES_PER_GROUP = 6
GROUP_WEIGHT = 0.4


class Analysed:
    """One version of an entry. It outlives the index, so that an edit analyses only itself."""

    __slots__ = ("_all_terms", "entry", "groups", "triggers")

    def __init__(self, entry: Knowledge) -> None:
        self.entry = entry
        self.triggers, self.groups = key_terms.of_entry(entry)
        self._all_terms: Terms | None = None

    def all_terms(self) -> Terms:
        """With those of the value, which only a search needs."""
        if self._all_terms is None:
            entry = self.entry
            said = " ".join([entry.key, *entry.keywords, knowledge.as_text(entry.value)])
            self._all_terms = tuple(set(analysis.terms(said)))
        return self._all_terms


class Index:
    """An edit makes a new one, so threads can share it."""

    def __init__(self, latest: Iterable[Analysed]) -> None:
        self.live: list[Analysed] = []
        self.triggers: dict[str, list[Trigger]] = defaultdict(list)
        self.members: dict[Terms, list[Knowledge]] = defaultdict(list)
        self.groups: dict[str, list[Terms]] = defaultdict(list)
        self._of_projects: dict[str, list[Knowledge]] = defaultdict(list)
        self._spellings: set[str] = set()
        self._overrides: dict[tuple[str, str | None], dict[str, Knowledge]] = {}
        for each in sorted(latest, key=lambda each: each.entry.key):
            self._add(each)
        for group in self.members:
            for term in group:
                self.groups[term].append(group)

    def _add(self, analysed: Analysed) -> None:
        entry = analysed.entry
        if entry.project:
            self._spellings.add(entry.project)
            self._of_projects[projects.normalized(entry.project)].append(entry)
        if entry.deleted:
            return
        self.live.append(analysed)
        for trigger in analysed.triggers:
            for term in trigger.terms:
                self.triggers[term].append(trigger)
        for group in analysed.groups:
            self.members[group].append(entry)

    def own_entries(self, project: str | None) -> dict[str, Knowledge]:
        """By key: those that override the workspace's."""
        name = projects.normalized(project)
        if name not in self._of_projects:
            return {}
        # Callers can make up any number of spellings, and those that no entry has are all alike.
        key = name, project if project in self._spellings else None
        if key not in self._overrides:
            self._overrides[key] = knowledge.overriding(self._of_projects[name], project)
        return self._overrides[key]


class Matcher:
    """The entries that apply in one project. They lack `step_id`, which depends on who asks."""

    def __init__(self, index: Index, project: str | None) -> None:
        self._index, self._own = index, index.own_entries(project)

    def entries(self) -> list[Knowledge]:
        """Sorted by key."""
        return [each.entry for each in self._index.live if self._applies(each.entry)]

    def matches(self, said: str) -> list[Knowledge]:
        """Best first."""
        if not self._index.live:
            return []
        scores: dict[str, float] = defaultdict(float)
        by_key = {}
        for entry, score in self._scored(key_terms.of_text(said)):
            scores[entry.key] += score
            by_key[entry.key] = entry
        return [by_key[key] for key in sorted(sorted(scores), key=scores.__getitem__, reverse=True)]

    def search(self, query: str) -> list[Knowledge]:
        """What `query` would bring up, then whatever else shares words with it, values included."""
        brought_up = self.matches(query)
        keys = {entry.key for entry in brought_up}
        wanted = set(analysis.query_terms(query))
        shared = {
            each: count
            for each in self._index.live
            if self._applies(each.entry) and each.entry.key not in keys
            if (count := len(wanted.intersection(each.all_terms())))
        }
        return brought_up + [each.entry for each, _ in Counter(shared).most_common()]

    def _scored(self, terms: set[str]) -> Iterator[tuple[Knowledge, float]]:
        by_term, groups = self._index.triggers, self._index.groups
        known = terms & by_term.keys()
        distinctive = set(filter(self._is_distinctive, known))
        for trigger, count in Counter(itertools.chain(*(by_term[term] for term in known))).items():
            is_enough = count == len(trigger.terms) or (
                not distinctive.isdisjoint(trigger.terms)
                and _has_enough(terms, distinctive, trigger.words)
            )
            if is_enough and self._applies(trigger.entry):
                yield trigger.entry, trigger.weight * count * count / len(trigger.terms)
        for group in {group for term in terms & groups.keys() for group in groups[term]}:
            if terms.issuperset(group):
                members = filter(self._applies, self._index.members[group])
                for entry in itertools.islice(members, ENTRIES_PER_GROUP):
                    yield entry, GROUP_WEIGHT * len(group)

    def _is_distinctive(self, term: str) -> bool:
        index, keys = self._index, set()
        named = (trigger.entry for trigger in index.triggers[term])
        grouped = (entry for group in index.groups.get(term, ()) for entry in index.members[group])
        for entry in filter(self._applies, itertools.chain(named, grouped)):
            keys.add(entry.key)
            if len(keys) > DISTINCTIVE_AMONG:
                return False
        return True

    def _applies(self, entry: Knowledge) -> bool:
        own = self._own.get(entry.key)
        return own is entry if own else not entry.project


def _has_enough(terms: set[str], distinctive: set[str], words: tuple[Terms, ...]) -> bool:
    """A word that few keys have is enough if it is no everyday word, or most are there."""
    said = [word for word in words if terms.issuperset(word)]
    is_most = len(said) > max(1, len(words) / 2)
    rare = (word for word in said if not distinctive.isdisjoint(word))
    return any(is_most or not key_terms.GENERAL.issuperset(word) for word in rare)
