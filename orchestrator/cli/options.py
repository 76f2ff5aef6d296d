"""What several commands have in common."""

import click

folder_argument = click.argument("folder", metavar="ROOT/NAME")
method_option = click.option("--method", help="Default: the best on validation.")
seed_option = click.option("--seed", type=int, help="Default: the method's best on validation.")
encoding_option = click.option("--encoding", metavar="NAME", help="Of a text file, such as cp1252. Default: UTF-8.")
sheet_option = click.option("--sheet", help="Of a workbook in which several sheets have the columns.")
set_option = click.option(
    "--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Change a dotted key. VALUE is YAML; null removes."
)
out_option = click.option(
    "--out",
    default="runs",
    show_default=True,
    metavar="ROOT",
    help="Folder or s3://BUCKET/PREFIX for the store and results.",
)
address_option = click.option(
    "--address", metavar="RAY", help="HOST:PORT, auto or local. Default: the cluster this is on, else local."
)


class SeveralValues(click.Command):
    """After the file, `--text a b` stands for `--text a --text b`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        repeatable = {name for parameter in self.params if parameter.multiple for name in parameter.opts}
        spelled: list[str] = []
        for word in args:
            if (
                len(spelled) > 2
                and spelled[-2] in repeatable
                and not word.startswith("-")
                and not args[0].startswith("-")
            ):
                spelled.append(spelled[-2])
            spelled.append(word)
        return super().parse_args(ctx, spelled)


def tell(message: str) -> None:
    click.echo(message, err=True)
