"""The search, on candidates that are just positions in a list of errors."""

from rgbconv_cli.diagnosis.search import WORK_WITHOUT_A_LEAD, Budget, Search


def search_over(errors, budget=None, **settings):
    """Returns the search, and the list in which it notes each evaluation."""
    evaluated = []

    def error(position):
        evaluated.append(position)
        return errors[position]

    return Search(error, lambda _, error: error == 0, budget or Budget(), **settings), evaluated


def steps_within(errors):
    return lambda position: [n for n in (position - 1, position + 1) if 0 <= n < len(errors)]


def test_it_stops_at_the_first_exact_candidate():
    search, evaluated = search_over([3, 1, 0, 0])
    assert search.ranked(range(4)) == [2, 1, 0]
    assert search.first_exact(range(4)) == 2
    assert search.first_exact(range(2)) is None
    assert evaluated == [0, 1, 2]


def test_a_cost_must_be_paid_for_by_a_clearly_smaller_error():
    costs = [0, 1, 1]
    search, _ = search_over([1.0, 0.7, 0.6], cost=costs.__getitem__)
    assert search.ranked(range(3)) == [2, 0, 1]


def test_climbing_ends_in_a_local_minimum():
    errors = [5, 3, 2, 4, 0]
    search, evaluated = search_over(errors)
    assert search.climb(0, [steps_within(errors)]) == 2
    assert evaluated == [0, 1, 2, 3]


def test_exploring_crosses_a_hill_that_is_within_its_patience():
    errors = [2, 4, 5, 0]
    assert search_over(errors)[0].explore(0, steps_within(errors), patience=3) == 3
    assert search_over(errors)[0].explore(0, steps_within(errors), patience=2) == 0


def test_exploring_ends_when_every_candidate_has_been_visited():
    errors = [3, 1, 2]
    assert search_over(errors)[0].explore(0, steps_within(errors), patience=100) == 1


def test_a_search_with_no_time_left_tries_one_candidate():
    search, evaluated = search_over([3, 1, 0], Budget(share=0))
    assert search.best_of(range(3)) == 0
    assert evaluated == [0]


def test_a_lead_lets_a_search_go_on_after_its_work_is_done():
    budget = Budget()
    budget.spend(WORK_WITHOUT_A_LEAD)
    assert search_over([3, 1, 0], budget)[0].best_of(range(3)) == 0
    budget.has_lead = True
    assert search_over([3, 1, 0], budget)[0].best_of(range(3)) == 2


def test_the_first_candidate_within_a_limit_is_preferred_to_a_better_one():
    search, _ = search_over([3, 2, 1])
    assert search.first_within(2, range(3), otherwise=None) == 1
    assert search.first_within(0.5, range(2), otherwise=2) == 2
