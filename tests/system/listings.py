"""Reads what squeue, sinfo, sacct and scontrol print."""


def lines(lab, *arguments, **options):
    return lab.run(*arguments, **options).stdout.splitlines()


def fields(lab, entity, name):
    """The keys of "scontrol show". Where one comes twice, the first counts."""
    words = lab.out("scontrol", "show", entity, name).split()
    return dict(word.split("=", 1) for word in reversed(words) if "=" in word)
