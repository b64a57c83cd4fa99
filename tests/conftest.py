import signal

import pytest
from estimator_cases import CLASSIFIERS, ESTIMATORS, curved_table

from deap_cluster import lgp, punn


@pytest.fixture(autouse=True, scope="session")
def working_ctrl_c():
    """A shell's background job, and so some CI runs, start with SIGINT ignored."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(params=ESTIMATORS)
def estimator_name(request):
    return request.param


@pytest.fixture
def make_estimator(estimator_name):
    return ESTIMATORS[estimator_name]


@pytest.fixture(params=CLASSIFIERS)
def make_classifier(request):
    return CLASSIFIERS[request.param]


@pytest.fixture(params=[lgp, punn], ids=["lgp", "punn"])
def method(request):
    return request.param


@pytest.fixture
def toolbox(method):
    return method.make_toolbox(*curved_table(), random_state=0)
