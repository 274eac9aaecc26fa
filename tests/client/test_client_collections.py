import threading

import pytest

import veilstat
from tests.support import COLUMNS
from tests.surveys import Survey, sample_records


def test_a_survey_from_tickets_to_a_histogram_means_and_a_model(live, client, name):
    collection = client.create_collection(name, COLUMNS, epsilon=6)
    analyst = veilstat.connect(live.url, client.add_analyst(name), progress=False)
    collection.grant(name, people=1500)
    (theirs,) = analyst.collections()
    devices, (rows, records) = Survey(live.steward, name=name), sample_records(300)

    teams = theirs.histogram(["team"], people=300)
    assert teams.frame().empty
    devices.answer(records)
    assert teams.wait()["reports"] == 300
    assert teams.frame().set_index("team").share["red"] == pytest.approx((rows.team == "red").mean(), abs=0.15)

    ages = theirs.mean(["age"], people=400)
    devices.answer(records)
    ages.stop()
    assert ages.wait()["status"] == "stopped"
    assert ages.frame()["mean"][0] == pytest.approx(rows.age.mean(), abs=8)

    model = veilstat.Model("logistic", "won", ["age"], people=300)
    waiting = threading.Thread(target=model.fit, args=[theirs], daemon=True)
    waiting.start()
    while waiting.is_alive():
        devices.answer(records)
        waiting.join(0.2)
    assert model.predict_proba(rows).shape == (300, 2)

    assert len(set(collection.issue_tickets(3))) == 3
    assert collection.describe()["analysts"][0]["remaining"] == 500
    collection.revoke(name)
    collection.close()
    assert (analyst.collections(), collection.describe()["status"]) == ([], "closed")
