#!/usr/bin/env bash
# Fill the current folder with the tests' inputs, made from the example. Usage: test-data.sh EXAMPLE_FOLDER
set -euo pipefail

cp "$1"/*.{vcf.gz,tsv,map} .
plan-regions --quiet --panel panel.vcf.gz --sites array.tsv --map genetic.map --output regions.tsv
train-grud --quiet --threads 1 --epochs 2 --panel panel.vcf.gz --sites array.tsv --map genetic.map --output models
for contig in chr1 chr2; do
    cp models/"$contig"_*.grud "$contig.grud"
    impute-region --quiet --model "$contig.grud" --input target.vcf.gz --output "$contig.bcf"
done
impute-region --quiet --model models --input target.vcf.gz --output imputed.bcf --report run.json
python3 "$1/../containers/example_reads.py" "$1/truth.vcf.gz" reads.bam

agic-compress --quiet --input target.vcf.gz --output target.agic
agic-decompress --quiet --input target.agic --output target.bcf
agic-decompress --quiet --input target.agic --output target.bed
agic-compress --quiet --input breeding.vcf.gz --output breeding.agic
agic-decompress --quiet --input breeding.agic --output breeding.csv
agic-compress --quiet --input breeding.csv --output table.agic
head -c 1000 target.agic >cut.agic

# shellcheck disable=SC2016  # Names that must stay text.
gzip -dc target.vcf.gz | sed '/^#CHROM/s/\tFORMAT\t[^\t]*/\tFORMAT\tO'\''Neil $USER; "one"/' >'Ann'\''s $HOME "cohort".vcf'
