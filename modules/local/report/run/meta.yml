name: report_run
description: Join the reports of a cohort's tasks into an HTML page and a MultiQC file
keywords:
  - imputation
  - report
  - quality control
tools:
  - hapweave:
      description: Genotype imputation and compression
      doi: no DOI available
      licence:
        - MIT
      identifier: ''
input:
  - - meta:
        type: map
        description: Groovy Map with an `id`, e.g. `[ id:'cohort' ]`
    - cohort:
        type: string
        description: The cohort's name on the page
    - reports:
        type: file
        description: JSON reports from prepare-cohort and impute-region
        ontologies: []
output:
  html:
    - - meta:
          type: map
          description: Groovy Map with an `id`, e.g. `[ id:'cohort' ]`
      - ${prefix}/report.html:
          type: file
          description: A self-contained page with plots
          ontologies:
            - edam: http://edamontology.org/format_2331
  multiqc:
    - - meta:
          type: map
          description: Groovy Map with an `id`, e.g. `[ id:'cohort' ]`
      - ${prefix}/*_mqc.json:
          type: file
          description: MultiQC custom content
          ontologies:
            - edam: http://edamontology.org/format_3464
  versions_hapweave:
    - - ${task.process}:
          type: string
          description: The name of the process
      - hapweave:
          type: string
          description: The name of the tool
      - report-run --version | cut -d ' ' -f 2:
          type: eval
          description: The command that prints its version
topics:
  versions:
    - - ${task.process}:
          type: string
          description: The name of the process
      - hapweave:
          type: string
          description: The name of the tool
      - report-run --version | cut -d ' ' -f 2:
          type: eval
          description: The command that prints its version
authors:
  - The hapweave developers
