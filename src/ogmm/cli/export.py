"""`ogmm export`."""

from typer import echo

from ogmm.cli.options import AllowImport, Model, Out, check_outputs


def export(model: Model, out: Out, allow_import: AllowImport = False) -> None:
    """Write a model as ONNX, checked against the original."""
    check_outputs([out], [model])
    import ogmm

    ogmm.load(model, allow_import=allow_import).export_onnx(out)
    echo(f"Wrote {out}")
