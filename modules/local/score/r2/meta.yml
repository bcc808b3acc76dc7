name: score_r2
description: Score one or more imputed files against the true genotypes
keywords:
  - imputation
  - accuracy
  - r2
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
    - labels:
        type: list
        description: A label for each imputed file, or `[]`
    - imputed:
        type: file
        description: The files to compare
        ontologies: []
    - indexes:
        type: file
        description: Their indexes, or `[]`
        ontologies: []
  - - meta2:
        type: map
        description: Groovy Map with an `id`, e.g. `[ id:'cohort' ]`
    - truth:
        type: file
        description: The true genotypes
        ontologies: []
    - truth_index:
        type: file
        description: Its index, or `[]`
        ontologies: []
  - - meta3:
        type: map
        description: Groovy Map with an `id`, e.g. `[ id:'cohort' ]`
    - panel:
        type: file
        description: The panel that gives allele frequencies, or `[]`
        ontologies: []
    - companions:
        type: file
        description: Its indexes, or `[]`
        ontologies: []
output:
  html:
    - - meta:
          type: map
          description: Groovy Map with an `id`, e.g. `[ id:'cohort' ]`
      - ${prefix}/*.html:
          type: file
          description: A self-contained page with plots
          ontologies:
            - edam: http://edamontology.org/format_2331
  json:
    - - meta:
          type: map
          description: Groovy Map with an `id`, e.g. `[ id:'cohort' ]`
      - ${prefix}/*.json:
          type: file
          description: All scores
          ontologies:
            - edam: http://edamontology.org/format_3464
  tsv:
    - - meta:
          type: map
          description: Groovy Map with an `id`, e.g. `[ id:'cohort' ]`
      - ${prefix}/*.tsv:
          type: file
          description: Scores overall, by frequency and by sample
          ontologies:
            - edam: http://edamontology.org/format_3475
  versions_hapweave:
    - - ${task.process}:
          type: string
          description: The name of the process
      - hapweave:
          type: string
          description: The name of the tool
      - score-r2 --version | cut -d ' ' -f 2:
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
      - score-r2 --version | cut -d ' ' -f 2:
          type: eval
          description: The command that prints its version
authors:
  - The hapweave developers
