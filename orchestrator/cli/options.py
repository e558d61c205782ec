"""Building blocks for commands: flags in titled groups that several commands share."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import click

from orchestrator.api import keywords
from orchestrator.cli.lean_arrow import load_lean_arrow

Decorated = TypeVar("Decorated", bound=Callable[..., Any])


class Flag(click.Option):
    section = "Options"


class Command(click.Command):
    """Lists its flags by section, and takes `--debug`."""

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        help_line = "Show the traceback of an error."
        self.params.append(Flag(["--debug"], is_flag=True, expose_value=False, help=help_line))

    def invoke(self, ctx: click.Context) -> Any:
        # Lasting workers also run users' own workloads, which may hand Arrow a data frame.
        if ctx.info_name != "workers":
            load_lean_arrow()
        return super().invoke(ctx)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                sections.setdefault(getattr(parameter, "section", Flag.section), []).append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records)


def subcommand(name: str, *examples: str) -> Callable[[Callable[..., Any]], click.Command]:
    lines = "\n".join(f"  orchestrator {example}" for example in examples)
    return click.command(name, cls=Command, epilog=f"\b\nExamples:\n{lines}")


def flag(usage: str, help_line: str, **settings: Any) -> Flag:
    """`"--seed N"` takes a value, as text; `"--json"` is a switch. Left out, either is None."""
    name, _, metavar = usage.partition(" ")
    shape: dict[str, Any] = {"metavar": metavar} if metavar else {"is_flag": True}
    # Click takes a default of None for a value, and would then not miss a required flag.
    unset = {} if settings.get("required") else {"default": None}
    return Flag([name], help=help_line, **{**unset, **shape, **settings})


def flags_of(table: type) -> Iterator[Flag]:
    """From a table of `keywords`."""
    for key, annotation in table.__annotations__.items():
        for written in getattr(annotation, "__metadata__", ()):
            name = key.replace("_", "-")
            usage = f"--{name}" + f"/--no-{name}" * written.negatable + f" {written.metavar}"
            yield flag(usage, written.help, multiple=written.multiple, type=written.type)


def section(title: str, *flags: Flag) -> Callable[[Decorated], Decorated]:
    """A decorator that gives a command these flags under one title."""
    for member in flags:
        member.section = title

    def decorate(function: Decorated) -> Decorated:
        vars(function).setdefault("__click_params__", []).extend(reversed(flags))
        return function

    return decorate


def together(*groups: Callable[[Any], Any]) -> Callable[[Decorated], Decorated]:
    """One decorator for these groups of flags, in this order."""

    def decorate(function: Decorated) -> Decorated:
        for group in reversed(groups):
            function = group(function)
        return function

    return decorate


def given(flags: dict[str, Any]) -> dict[str, Any]:
    """Only the flags that the user wrote, so that the others don't override a config file."""
    return {name: value for name, value in flags.items() if value is not None}


json_flag = section("Output", flag("--json", "Print one JSON document."))

reading_flags = section("Reading the bars", *flags_of(keywords.Reading))
