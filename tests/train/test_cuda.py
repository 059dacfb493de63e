import pytest
import torch

import causalrec

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("name", ["popularity", "popularity_ease", "exmf", "pal", "dr", "coupon"])
def test_a_gpu_trains_as_well_as_the_cpu_and_serves_the_same(name, tmp_path):
    graph = causalrec.load(name)
    world = graph.simulate(20_000)
    fits = [graph.fit(world.log, random=world.random, trials=1, device=d) for d in ("cpu", "cuda")]
    on_cpu, on_gpu = (model.predict(world.test) for model in fits)
    assert fits[1].module.constant(0).is_cuda
    assert on_gpu.score.corr(on_gpu.truth) > on_cpu.score.corr(on_cpu.truth) - 0.05

    fits[1].save(tmp_path / "run")
    moved = causalrec.load_run(tmp_path / "run")
    assert moved.predict(world.test).score.tolist() == pytest.approx(list(on_gpu.score), abs=1e-4)
    if graph.resolved.item:
        lists = [model.recommend(5).score.tolist() for model in (moved, fits[1])]
        assert lists[0] == pytest.approx(lists[1], abs=1e-4)
