"""`doctor`."""

from typer import Exit

from aclprobe.cli import options


def doctor(
    target: options.Target = None,
    lang: options.Language = None,
    soc: options.Soc = None,
    docs: options.Docs = None,
    contracts: options.Contracts = None,
    definitions: options.DefinitionFiles = None,
) -> None:
    """Check the toolkit, the devices and one known-good call."""
    from aclprobe.campaign.doctor import doctor
    from aclprobe.reports import default_language
    from aclprobe.reports.short_answers import print_diagnosis

    has_failed = False
    for diagnosis in doctor(target, soc, options.sources(docs, contracts, definitions)):
        print_diagnosis(*diagnosis, lang or default_language())
        has_failed |= diagnosis.state == "failed"
    raise Exit(2 if has_failed else 0)
