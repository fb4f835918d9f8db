# Two readings of FreANet's RDB that both fit the paper's counts.
recipe: base/miniature_freanet.yml
seeds: [0, 1, 2]
variants:
  last of three deformable: {network_g: {units: 3}}
  all three deformable: {network_g: {units: 3, all_deformable: true}}
