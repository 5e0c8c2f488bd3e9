"""What to tell someone before they revoke a grant or remove a rule."""

from collections.abc import Sequence

from thoughtline.core.accounts import admission_rules, grants
from thoughtline.core.accounts.admission_rules import Rule
from thoughtline.core.accounts.grants import Grant, GrantKind
from thoughtline.models import Caller

_EFFECTS = {
    GrantKind.TOKEN: "Its clients and browsers lose access at once.",
    GrantKind.CLIENT: "The client loses access at once, until it is approved again.",
    GrantKind.ACCOUNT: "It is barred from this workspace, until an admin lifts that or invites it.",
    GrantKind.INVITATION: "The link stops working.",
}
_NO_ADMIN_LEFT = f" That leaves the workspace with no admin. {grants.TO_GET_AN_ADMIN}"


class Revoking:
    def __init__(self, caller: Caller, known: Sequence[Grant]) -> None:
        self._caller = caller
        self._live = [grant for grant in known if not grant.has_ended]

    def is_allowed(self, grant: Grant) -> bool:
        return not grant.has_ended and grants.may_revoke(self._caller, grant)

    def one(self, grant: Grant) -> str:
        ending = grants.with_dependants([grant], self._live)
        effect = _EFFECTS[grant.kind]
        if others := len(ending) - 1:
            effect += f" The clients and tokens that were made with it end too: {others}."
        if warning := grants.still_open(grant, self._live):
            effect += f" {warning}"
        if self._caller.grant_id in ending:
            effect += " You will be signed out."
        admins = grants.admins(self._live)
        return effect + (_NO_ADMIN_LEFT if admins and admins <= ending else "")

    def rule(self, rule: Rule) -> str:
        effect = (
            "Those whom it admitted lose access at once, you too if it admitted you. If another "
            "rule fits them, signing in again restores it."
        )
        return effect + (_NO_ADMIN_LEFT if admission_rules.is_last_admin(rule, self._live) else "")
