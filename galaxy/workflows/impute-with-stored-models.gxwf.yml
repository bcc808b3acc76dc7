class: GalaxyWorkflow
label: Impute with stored models
doc: >-
  Imputes a cohort in parallel jobs, with models that were trained before.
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
  Models:
    type: collection
    collection_type: list
    format: [binary]
    doc: From "Train and impute" or "Train imputation models"
outputs:
  Imputed genotypes:
    outputSource: merge/output
  Imputation report:
    outputSource: describe/report
steps:
  prepare:
    doc: Match the cohort to the models and split it
    tool_id: hapweave_prepare_cohort
    tool_version: 0.1.0+galaxy0
    in:
      cohort: Cohort
      model|models: Models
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
      model|models: Models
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
