import pytest


@pytest.fixture
def only():
    """The one warning of a report, which must be of the given kind."""

    def pick(report, kind):
        assert [finding.kind for finding in report.warnings] == [kind], report
        return report.warnings[0]

    return pick
