class: GalaxyWorkflow
label: Train and impute
doc: >-
  Trains imputation models on a reference panel and imputes a cohort with them, in parallel jobs.
  Keep the models: "Impute with stored models" needs no panel.
license: MIT
creator:
  - class: Organization
    name: hapweave
tags: [hapweave]
inputs:
  Cohort:
    type: data
    format: [vcf, vcf_bgzip, bcf, pbed]
    doc: The genotypes to impute, phased or not
  Reference panel:
    type: collection
    collection_type: list
    format: [vcf, vcf_bgzip, bcf]
    doc: Phased genotypes or inbred lines, as a list of one dataset or of one per chromosome
  Sites of the array:
    type: data
    optional: true
    doc: Choose the cohort again to train for its array. Leave empty for low-pass data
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
  Models:
    outputSource: gather/output
  Imputed genotypes:
    outputSource: merge/output
  Imputation report:
    outputSource: describe/report
steps:
  plan:
    doc: Cut the panel into batches of regions
    tool_id: hapweave_plan_regions
    tool_version: 0.1.0+galaxy0
    in:
      panel: Reference panel
      sites: Sites of the array
      maps: Genetic maps
    out:
      regions: {hide: true}
      batches: {hide: true}
  train:
    doc: Train, one job per batch
    tool_id: hapweave_train_grud
    tool_version: 0.1.0+galaxy0
    in:
      panel: Reference panel
      sites: Sites of the array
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
      cohort: Cohort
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
  describe:
    doc: Report the run
    tool_id: hapweave_report_run
    tool_version: 0.1.0+galaxy0
    in:
      prepared: prepare/run
      imputed: impute/run
    out:
      report: {rename: "Imputation report"}
      page: {rename: "Imputation report, to download"}
      multiqc: {rename: "Data for MultiQC"}
