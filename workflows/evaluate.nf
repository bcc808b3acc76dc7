include { SCORE_R2 ; SCORE_R2 as COMPARE_DESIGNS                         } from '../modules/local/score/r2'
include { SIMULATE_ARRAY as HOLD_OUT ; SIMULATE_ARRAY as SIMULATE_DESIGN } from '../modules/local/simulate/array'
include { findFile ; safeName ; stageable ; stem                         } from './support/files'
include { isCount ; listOf                                               } from './support/parameters'

// Reduce sequenced samples that training never sees to each array and depth.
workflow SIMULATE {
    take:
    ch_panel // value: [meta, files, companions]
    designs  // list: [meta, site list]

    main:
    ch_reference = ch_panel
    ch_truth = channel.value([[id: 'truth']] + stageable(findFile('truth', params.truth)))
    if (!params.truth) {
        def names = isCount(params.holdout) ? [] : stageable(findFile('holdout', params.holdout))[0]
        HOLD_OUT(ch_panel.map { _meta, paths, companions -> [[id: 'split'], paths, companions, [], '', ''] }, [[id: 'holdout'], names])
        ch_reference = HOLD_OUT.out.reference
        ch_truth = HOLD_OUT.out.truth
    }

    def ch_designs = channel.fromList(designs)
        .combine(ch_truth)
        .map { design, sites, _meta, genotypes, index -> [design, genotypes, index, sites, design.density ?: '', design.depth ?: ''] }

    SIMULATE_DESIGN(ch_designs, [[id: 'holdout'], []])

    ch_cohorts = SIMULATE_DESIGN.out.target

    emit:
    ch_reference
    ch_truth
    ch_cohorts
}

// Score all designs on one page.
workflow SCORE {
    take:
    ch_imputed // channel: [meta, file, index] for each design
    ch_truth   // value: [meta, file, index]
    ch_panel   // value: [meta, files, companions]
    count      // integer: the number of designs

    main:
    def ch_designs = ch_imputed
        .toSortedList { a, b -> a[0].rank <=> b[0].rank }
        .filter { rows -> rows.size() == count }
        .map { rows -> [[id: 'scores']] + rows.collect { meta, imputed, index -> [meta.name, imputed, index] }.transpose() }

    if (count == 1) {
        SCORE_R2(ch_designs, ch_truth, ch_panel)
    }
    else {
        COMPARE_DESIGNS(ch_designs, ch_truth, ch_panel)
    }
}

// [meta, site list] for each way of genotyping, in the order of the page
def designsOf(arrays) {
    def lists = stageable(arrays)[0]
    def twins = arrays.countBy { array -> stem(array) }.any { _name, count -> count > 1 }
    def designs = arrays.withIndex().collect { array, at ->
        [[name: twins ? "${array.parent.name}/${array.name}" : stem(array)], [lists[at]]]
    }
    designs += listOf(params.densities).unique().collect { density -> [[name: "${density} markers per Mb", density: density], []] }
    designs += listOf(params.depths).unique().collect { depth -> [[name: "${depth}x reads", depth: depth], []] }
    return designs.withIndex().collect { design, rank ->
        def name = design[0].name.toString()
        [design[0] + [id: "${rank + 1}-${safeName(name.replace(' ', '_'))}".toString(), name: name, rank: rank], design[1]]
    }
}
