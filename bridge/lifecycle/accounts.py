"""Keeps a handle's conversation with the API and the login that it began with."""

import os
from collections.abc import Mapping

from bridge.claude.config.account import account_change, account_of
from bridge.model.codes import ErrorCode
from bridge.model.endings import Fault
from bridge.model.hints import advise
from bridge.store.ledger import Transaction
from bridge.store.reader import Reader
from bridge.store.rows import Handle


def check(tx: Transaction, handle: Handle, env: Mapping[str, str]) -> Handle:
    """Refuse work from a caller with another account, and return the handle.

    A handle that has nothing to send yet takes the caller's account, so that a `retry` works once a
    wrong address or a missing key is corrected.
    """
    if handle.profile.account is None or _has_nothing_to_send(tx, handle):
        profile = handle.profile._replace(account=account_of(handle.profile, env))
        return tx.update(handle, profile=profile)
    refuse_other(handle, env)
    return handle


def refuse_other(handle: Handle, env: Mapping[str, str]) -> None:
    if found := fault(handle, env, then_retry=False):
        raise found.as_refusal()


def fault(handle: Handle, env: Mapping[str, str], then_retry: bool) -> Fault | None:
    """Return a fault if a worker in this environment would use another account."""
    profile = handle.profile
    if profile.account is None or not os.path.isdir(profile.cwd):
        return None
    change = account_change(profile.account, account_of(profile, env))
    if not change:
        return None
    words = "put that back as it was, or accept the change with {}"
    accept = ["set", handle.name, "--accept", "account"]
    hint = advise(words, accept)
    if then_retry:
        hint = advise(words + "; then run {}", accept, ["retry", handle.name])
    message = f"{change}, so {handle.name}'s conversation would go to another API or account"
    return Fault(ErrorCode.ACCOUNT_CHANGED, message, hint=hint)


def _has_nothing_to_send(ledger: Reader, handle: Handle) -> bool:
    generation = ledger.latest_generation(handle.id)
    has_history = generation.resumable or handle.profile.from_ or ledger.predecessor(generation)
    return not (has_history or ledger.has_queue(handle.id))
