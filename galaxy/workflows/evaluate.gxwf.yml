class: GalaxyWorkflow
label: Evaluate
doc: >-
  Tells how well an array can be imputed from a panel. It holds samples out, masks them to the array,
  trains on the rest, imputes and scores.
license: MIT
creator:
  - class: Organization
    name: hapweave
tags: [hapweave]
inputs:
  Reference panel:
    type: collection
    collection_type: list
    format: [vcf, vcf_bgzip, bcf]
    doc: Phased genotypes or inbred lines, as a list of one dataset or of one per chromosome
  Sites of the array:
    type: data
    doc: Genotypes from that array, or a table of contig and position
  Test samples:
    type: int
    default: 100
    doc: How many of the panel's samples to hold out
  Genetic maps:
    type: collection
    collection_type: list
    optional: true
    doc: In SHAPEIT, PLINK or Eagle layout. Without them, the recombination rate is fitted
  Most epochs:
    type: int
    optional: true
    doc: Fewer train faster and less accurately. Leave empty for the default
outputs:
  Accuracy report:
    outputSource: score/report
  Scores:
    outputSource: score/scores
  Tables of scores:
    outputSource: score/tables
steps:
  split:
    doc: Hold samples out and mask them
    tool_id: hapweave_simulate_array
    tool_version: 0.1.0+galaxy0
    in:
      panel: Reference panel
      design|sites: Sites of the array
      holdout|number: Test samples
    state:
      design: {kind: sites}
      holdout: {kind: count}
      unphase: true
    out:
      reference: {hide: true}
      truth: {hide: true}
      target: {hide: true}
  plan:
    doc: Cut the panel into batches of regions
    tool_id: hapweave_plan_regions
    tool_version: 0.1.0+galaxy0
    in:
      panel: split/reference
      sites: split/target
      maps: Genetic maps
    out:
      regions: {hide: true}
      batches: {hide: true}
  train:
    doc: Train, one job per batch
    tool_id: hapweave_train_grud
    tool_version: 0.1.0+galaxy0
    in:
      panel: split/reference
      sites: split/target
      maps: Genetic maps
      regions: plan/batches
      training|epochs: Most epochs
    out:
      models: {hide: true}
  gather:
    doc: Put all models in one collection
    tool_id: __FLATTEN__
    tool_version: 1.0.0
    in:
      input: train/models
    out:
      output: {rename: "Models"}
  prepare:
    doc: Match the cohort to the models and split it
    tool_id: hapweave_prepare_cohort
    tool_version: 0.1.0+galaxy0
    in:
      cohort: split/target
      model|models: gather/output
    state:
      model: {source: history}
    out:
      pieces: {hide: true}
      run: {hide: true}
  impute:
    doc: Impute, one job per piece
    tool_id: hapweave_impute_region
    tool_version: 0.1.0+galaxy0
    in:
      cohort: prepare/pieces
      model|models: gather/output
    state:
      model: {source: history}
      output_format: bcf
      writing: {summary: json}
    out:
      output: {hide: true}
      run: {hide: true}
  merge:
    doc: Join the pieces
    tool_id: hapweave_merge_regions
    tool_version: 0.1.0+galaxy0
    in:
      chunks: impute/output
    out:
      output: {rename: "Imputed genotypes"}
  score:
    doc: Compare with the true genotypes
    tool_id: hapweave_score_r2
    tool_version: 0.1.0+galaxy0
    in:
      truth: split/truth
      imputed: merge/output
      target: split/target
      frequencies: split/reference
    out:
      report: {rename: "Accuracy report"}
      page: {rename: "Accuracy report, to download"}
      scores: {rename: "Scores"}
      tables: {rename: "Tables of scores"}
