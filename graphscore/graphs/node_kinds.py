"""The kinds of node that column names denote, such as users in `user_id` and items in `movieId`."""

import re

_USERS = "user|customer|member|reviewer|author|person|actor|student|visitor"
_ITEMS = "item|movie|film|product|book|song|track|artist|business|paper|article|course|event|tag"
_PEERS = "friend|neighbou?r|follow(e[der]|s|ing)?|manager|contact|parent|partner|similar|related"
_SUFFIX = r"[\W_]*(?:id|idx|name)?(?::\w+| ?\(.*\))?$"


def get_node_kind(name: object) -> str | None:
    """Return the kind that the last words of `name` denote: `artist` for `followed_artist_id`."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)[:200]).lower()
    match = re.search(rf"(?<![a-z])({_USERS}|{_ITEMS}){_SUFFIX}", words)
    return match[1] if match else None


def is_user_name(name: object) -> bool:
    """Return whether `name` denotes users, which are the left side of a bipartite graph."""
    return get_node_kind(name) in _USERS.split("|")


def infer_bipartite_from_names(first: object, second: object) -> bool | None:
    """Return whether two columns have different kinds of node, or None if their names don't say."""
    kinds = {get_node_kind(first), get_node_kind(second)}
    item_count = len(kinds.intersection(_ITEMS.split("|")))
    has_two_kinds = len(kinds - {None}) == 2
    if has_two_kinds and item_count == 1:
        return True
    peer = rf"({_PEERS}|cit(ed|ing))[\W_]*({_USERS}|{_ITEMS})?{_SUFFIX}"
    if any(re.match(peer, str(name)[:200], re.I) for name in (first, second)):
        return False
    if has_two_kinds and item_count == 2:
        return True
    return False if len(kinds) == 1 and None not in kinds else None
