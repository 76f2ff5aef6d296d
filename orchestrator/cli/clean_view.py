"""What `clean` prints."""

from rich.console import Console

from orchestrator.commands.clean import CACHES, Cleaning, Item
from orchestrator.store.claims import CLAIM_NAME
from orchestrator.wording import counted, new_table, printable, size


def show_cleaning(console: Console, cleaning: Cleaning) -> None:
    for kind in dict.fromkeys(item.kind for item in cleaning.items):
        items = sorted((item for item in cleaning.items if item.kind == kind), key=lambda item: item.label)
        table = new_table([kind], [size(sum(item.size for item in items))])
        if kind == CACHES:  # their keys would tell the user nothing
            items = [Item(kind, counted(len(items), "part"), sum(item.size for item in items))]
        for item in items:
            table.add_row(printable(item.label or item.path), size(item.size))
        console.print(table, "")
    kept = f"Kept: the weights of {counted(cleaning.kept_models, 'selected model')}, and every prediction and result."
    console.print(kept, soft_wrap=True)
    for name in map(printable, cleaning.unfinished):
        console.print(f"Kept: what {name} still needs. To give that up, delete {name}/{CLAIM_NAME}.", soft_wrap=True)
