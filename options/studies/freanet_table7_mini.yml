# Table 7 of the FreANet paper, in miniature.
recipe: base/miniature_freanet.yml
seeds: [0, 1, 2]
variants:
  (a) MPA: ablations/freanet_a.yml
  (b) RDB: ablations/freanet_b.yml
  (c) MPA, RDB: ablations/freanet_c.yml
  (d) spatial: ablations/freanet_d.yml
  (e) frequency: ablations/freanet_e.yml
  (f) MDFE: ablations/freanet_f.yml
  (g) MPA, MDFE: ablations/freanet_g.yml
  (h) RDB, MDFE: ablations/freanet_h.yml
  (i) all: ablations/freanet_i.yml
