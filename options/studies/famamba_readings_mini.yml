# Our reading of FA-Mamba's AFSM and PGB, beside three others.
recipe: base/miniature_famamba.yml
seeds: [0, 1, 2]
variants:
  ours:
  interleaved bands: {network_g: {interleaved_bands: true}}
  undecimated PGB: {network_g: {undecimated_pgb: true}}
  temperature 10: {network_g: {temperature: 10}}
