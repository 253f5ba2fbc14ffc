use super::*;

#[test]
fn like_calls_are_pooled_and_unlike_ones_are_not() {
    let pause: &Notes = &[(0.0, 1000)];
    let corpus = corpus_of(&[&[RISING, pause, FALLING, pause, RISING].concat()], 500);
    let pools = |pooling| {
        let tune = Tune {
            pooling,
            calls: 3,
            ..whole_calls()
        };
        let model = train(&tune, &corpus);
        let mut calls: Vec<usize> = model.call_models().iter().map(CallModel::calls).collect();
        calls.sort_unstable();
        calls
    };
    assert_eq!(
        [
            pools(0.0),
            pools(Tune::default().pooling),
            pools(f64::INFINITY)
        ],
        [vec![1, 1, 1], vec![1, 2], vec![3]]
    );
}

#[test]
fn micro_transcriptions_give_the_states_and_the_loop() {
    let notes = [(2000.0, 100), (0.0, 100), (3000.0, 200), (0.0, 300)].repeat(4);
    let labels = [
        (0.5, 3.0, "hoot"),
        (0.5, 0.6, "hoot.1"),
        (0.6, 0.7, "hoot.sil"),
        (0.7, 0.9, "hoot.4"),
        (0.9, 1.2, "hoot.sil.loopback"),
        (1.2, 1.3, "hoot.1"),
        (1.4, 1.6, "hoot.4"),
    ];
    let corpus = marked(sung(&notes, 500), &labels);
    let shape = |tune: Tune| {
        let model = train(&tune, &corpus);
        let [call] = model.call_models() else {
            panic!("one call has one model")
        };
        assert_eq!(call.name(), "hoot");
        (
            call.layout
                .phrases
                .iter()
                .map(|phrase| phrase.states.len())
                .collect::<Vec<_>>(),
            call.layout.rounds().round(),
        )
    };
    assert_eq!(
        shape(Tune {
            repetition: Repetition::Counted,
            ..Tune::thesis()
        }),
        (vec![1, 5], 4.0)
    );
    assert_eq!(
        shape(Tune {
            states: States::SplitOnceMore,
            ..Tune::thesis()
        })
        .0,
        [2, 6]
    );
    assert_eq!(shape(whole_calls()), (vec![1, 5, 2, 5], 1.0));
}

#[test]
fn only_the_marked_call_is_learned() {
    let corpus = marked(
        sung(&[RISING, &[(0.0, 940)], FALLING].concat(), 500),
        &[(1.9, 2.7, "owl")],
    );
    let model = train(&whole_calls(), &corpus);
    assert!(scores(&model, &sung(FALLING, 300))[0] > scores(&model, &sung(RISING, 300))[0] + 1.0);
}

#[test]
fn found_transcriptions_are_right_and_train_the_same_model_again() {
    let notes = [RISING, &[(0.0, 1440)], &repeated(3)].concat();
    let corpus = corpus_of(&[&notes], 500);
    let marks = whole_calls()
        .transcriptions(&corpus, Progress::SILENT)
        .unwrap()
        .remove(0);
    let kinds: String = (marks.iter())
        .map(|mark| match mark.kind {
            MarkKind::Call => 'C',
            MarkKind::Note { .. } => 'n',
            MarkKind::Silence => '-',
            MarkKind::Loopback => '<',
        })
        .collect();
    assert_eq!(kinds, "Cn-n-nCn<n<n");
    let segments: Vec<Segment> = marks
        .iter()
        .map(|mark| mark.to_segment(FrontEnd::default()))
        .collect();
    assert!(
        (segments[3].start - 0.7).abs() < 0.025 && (segments[3].end - 0.9).abs() < 0.025,
        "{:?}",
        segments[3]
    );

    let labels: Vec<_> = segments
        .iter()
        .map(|segment| (segment.start, segment.end, segment.label.as_str()))
        .collect();
    let corrected = marked(sung(&notes, 500), &labels);
    assert_eq!(
        whole_calls()
            .transcriptions(&corrected, Progress::SILENT)
            .unwrap(),
        [marks]
    );
    let layouts = |corpus| {
        let mut models = train(&whole_calls(), corpus).call_models().to_vec();
        models.sort_by(|one, other| {
            one.source_seconds
                .start
                .total_cmp(&other.source_seconds.start)
        });
        models
            .into_iter()
            .map(|model| model.layout)
            .collect::<Vec<_>>()
    };
    assert_eq!(layouts(&corpus), layouts(&corrected));
}

#[test]
fn every_call_is_transcribed_under_the_name_that_its_class_already_has() {
    let mut corpus = marked(sung(RISING, 500), &[(0.4, 1.2, "song")]);
    corpus
        .add(
            "owl",
            sung(&[RISING, &[(0.0, 1000)]].concat().repeat(6), 500),
        )
        .unwrap();
    let marks = Tune::default()
        .transcriptions(&corpus, Progress::SILENT)
        .unwrap()
        .remove(1);
    assert!(marks.iter().all(|mark| mark.call == "song"));
    assert_eq!(
        marks
            .iter()
            .filter(|mark| mark.kind == MarkKind::Call)
            .count(),
        6
    );
}
