"""Write an indexed BAM with a short read over each SNP of a VCF's first sample.

Usage: example_reads.py IN.vcf.gz OUT.bam
"""

import sys

import pysam

with pysam.VariantFile(sys.argv[1]) as variants:
    header = {
        "HD": {"VN": "1.6", "SO": "coordinate"},
        "SQ": [{"SN": name, "LN": contig.length} for name, contig in variants.header.contigs.items()],
        "RG": [{"ID": "1", "SM": variants.header.samples[0]}],
    }
    with pysam.AlignmentFile(sys.argv[2], "wb", header=header) as bam:
        for number, record in enumerate(variants):
            if all(len(allele) == 1 for allele in record.alleles):
                base = record.samples[0].alleles[number % 2]
                line = f"r{number}\t0\t{record.contig}\t{record.pos}\t60\t1M\t*\t0\t0\t{base}\tI\tRG:Z:1"
                bam.write(pysam.AlignedSegment.fromstring(line, bam.header))
pysam.index(sys.argv[2])
