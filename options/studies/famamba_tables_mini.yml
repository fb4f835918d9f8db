# Tables IV and V of the FA-Mamba paper, in miniature.
recipe: base/miniature_famamba.yml
seeds: [0, 1, 2]
variants:
  Baseline: ablations/famamba_baseline.yml
  Transformer: ablations/famamba_transformer.yml
  Setting 1: ablations/famamba_setting1.yml
  Setting 2: ablations/famamba_setting2.yml
  Setting 3: ablations/famamba_setting3.yml
  Setting 4: ablations/famamba_setting4.yml
  Full: ablations/famamba_full.yml
