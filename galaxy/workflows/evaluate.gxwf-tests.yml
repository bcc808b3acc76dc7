- doc: The example, without a map
  job:
    Reference panel:
      class: Collection
      collection_type: list
      elements:
        - identifier: panel
          class: File
          path: ../test-data/generated/panel.vcf.gz
          filetype: vcf_bgzip
    Sites of the array:
      class: File
      path: ../test-data/generated/array.tsv
      filetype: tabular
    Test samples: 40
    Most epochs: 2
  outputs:
    Tables of scores:
      element_tests:
        summary:
          asserts:
            has_text_matching:
              expression: '\t0\.[89]\d+'
