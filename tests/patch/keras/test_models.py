"""Training, saving and loading with 64-bit data."""

import re
import runpy

import keras
import numpy as np
import pytest

import mlx_scatter64
from pages import ROOT

TOKENS = np.arange(32).reshape(16, 2) % 8
LABELS = TOKENS[:, 0] // 4


def classifier(**options):
    keras.utils.set_random_seed(0)
    model = keras.Sequential(
        [
            keras.Input((2,), dtype="int64"),
            keras.layers.Embedding(8, 2),
            keras.layers.GlobalAveragePooling1D(),
        ]
    )
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.SGD(1.0), loss, metrics=["accuracy"], **options)
    return model


def trained(model):
    model.fit(TOKENS, LABELS, epochs=5, batch_size=8, shuffle=False, verbose=0)
    return model.predict(TOKENS, batch_size=8, verbose=0)


@pytest.mark.parametrize("jit_compile", [False, True])
def test_fit_evaluate_and_predict_are_as_before(stream, jit_compile):
    model = classifier(jit_compile=jit_compile)
    logits = trained(model)
    assert model.evaluate(TOKENS, LABELS, batch_size=8, verbose=0)[1] == 1
    assert model.jit_compile == jit_compile
    mlx_scatter64.keras.unpatch()
    np.testing.assert_allclose(logits, trained(classifier(jit_compile=False)), 1e-5)


def test_a_model_saved_before_the_patch_loads_after_it(stream, tmp_path):
    mlx_scatter64.keras.unpatch()
    model = classifier(jit_compile=False)
    logits = trained(model)
    model.save(tmp_path / "model.keras")
    mlx_scatter64.keras.patch()
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_array_equal(loaded.predict(TOKENS, 8, verbose=0), logits)
    assert trained(loaded).argmax(axis=1).tolist() == LABELS.tolist()


class Counter(keras.Model):
    def __init__(self):
        super().__init__()
        self.count = self.add_weight((), "ones", "int64", trainable=False)
        self.built = True


def test_an_int64_weight_saved_narrow_loads_wide(stream, tmp_path):
    mlx_scatter64.keras.unpatch()
    narrow = Counter()
    narrow.count.assign(-7)
    narrow.save_weights(tmp_path / "a.weights.h5")
    mlx_scatter64.keras.patch()
    wide = Counter()
    wide.load_weights(tmp_path / "a.weights.h5")
    assert wide.count.assign_add(2**40).item() == 2**40 - 7


def test_int64_images_are_checked_outside_compile(stream):
    model = keras.Sequential(
        [keras.Input((2, 2, 1), dtype="int64"), keras.layers.Resizing(1, 1)]
    )
    model.compile(jit_compile=True)
    images = np.full((1, 2, 2, 1), 200)
    with pytest.warns(UserWarning, match="survive float32"):
        assert model.predict(images, verbose=0).tolist() == [[[[200]]]]
    with pytest.raises(ValueError, match="Cannot keep every bit"):
        model.predict(images << 32, verbose=0)


def test_the_example(stream, capsys):
    mlx_scatter64.keras.unpatch()
    runpy.run_path(str(ROOT / "examples/keras_feature_stats.py"), run_name="__main__")
    output = capsys.readouterr().out
    assert "Accuracy after loading: 100%" in output
    assert re.search(r"last_seen of bucket 0: 1,800(,\d{3}){5} \(int64\)", output)
    assert "All results match NumPy bit for bit." in output
