from tests.converters.kit import ModifiedConverter, modify_each_record, modify_records

MUTANTS = []

TURN_RULES = (
    "messages/prompt-kept",
    "messages/reply-kept",
    "calls/kept",
    "results/kept",
    "usage/report-kept",
    "reasoning/thought-kept",
    "media/kept",
    "effects/file-change",
    "effects/commit",
)
"""The rules that a dropped turn violates."""


def register_mutant(rule, modifier=modify_records, also=()):
    """Register a mutant that violates `rule` and may violate the rules in `also`.

    `modifier` is a `kit.modify_*` function, or the type of the records to modify one by one.
    """

    def register(change):
        write = (modify_each_record(modifier) if isinstance(modifier, str) else modifier)(change)
        MUTANTS.append(ModifiedConverter(change.__name__, write, rule, tuple(also)))
        return change

    return register
