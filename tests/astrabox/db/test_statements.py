"""A compiled query gives what the ORM gives."""

import pytest
from django.utils import timezone

from astrabox.db.statements import compiled, insert
from deployments.models import AccountLink, Agent, Deployment
from tests.factories import DeploymentFactory, UserFactory

pytestmark = pytest.mark.django_db


def named(names, before):
    return (
        Deployment.objects.select_related("agent")
        .filter(name__in=names, created_at__lte=before)
        .order_by("name")
    )


@pytest.mark.parametrize("count", [1, 2, 3, 5])
def test_rows_match_the_orms_for_lists_of_any_length(count):
    names = [DeploymentFactory(name=f"it's %s {n}", access={"owners": [str(n)]}).name for n in range(6)]
    arguments = (names[:count], timezone.now())

    def described(rows):
        return [(row.pk, row.access, row.enabled, row.secret, row.created_at, row.agent.name) for row in rows]

    assert described(compiled(named)(*arguments).all()) == described(named(*arguments))
    assert len(named(*arguments)) == count


def test_an_update_reaches_only_the_matching_row():
    changed, other = DeploymentFactory().agent, DeploymentFactory().agent
    owner = UserFactory()

    count = compiled(lambda pk: Agent.objects.filter(pk=pk))(changed.pk).update(
        tools=["a"], owner=owner, team=None
    )

    assert count == 1
    assert {agent: (agent.tools, agent.owner) for agent in Agent.objects.all()} == {
        changed: (["a"], owner),
        other: ([], None),
    }


def test_an_insert_sets_the_id_and_can_yield_to_a_constraint():
    fields = {"deployment": DeploymentFactory(), "participant": "ann", "user": UserFactory()}
    first = AccountLink(**fields)

    assert insert(first)
    assert not insert(AccountLink(**fields), unless_present=True)
    assert AccountLink.objects.get() == first
