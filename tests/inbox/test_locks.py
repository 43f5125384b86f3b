import pytest

from inbox.locks import assert_team_locked, team_lock


def test_only_the_teams_own_lock_counts_and_only_while_it_is_held(make_bot):
    ours, theirs = make_bot().deployment.agent, make_bot().deployment.agent
    with team_lock(ours):
        assert_team_locked(ours)
        with pytest.raises(AssertionError, match="team_lock"):
            assert_team_locked(theirs)
    with pytest.raises(AssertionError, match="team_lock"):
        assert_team_locked(ours)
