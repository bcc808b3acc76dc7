- doc: A VCF and a table
  job:
    Genotypes:
      class: Collection
      collection_type: list
      elements:
        - identifier: "Ann's $lines; 1"
          class: File
          path: ../test-data/generated/breeding.vcf.gz
          filetype: vcf_bgzip
        - identifier: table
          class: File
          path: ../test-data/generated/breeding.csv
          filetype: csv
  outputs:
    Filled genotypes:
      element_tests:
        "Ann's $lines; 1":
          ftype: vcf_bgzip
          decompress: true
          asserts:
            has_text:
              text: "0/0"
            not_has_text:
              text: "\t./."
    Archives:
      element_tests:
        table:
          asserts:
            has_size:
              min: 1000
