use birdsong_io::{AudioOptions, Band, Segment, write_wav};
use nalgebra::DMatrix;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tiny_skia::Pixmap;

use crate::axis::Area;
use crate::canvas::{Canvas, Text};
use crate::marks::draw_series;
use crate::*;

fn tick_texts(axis: &Axis, values: &[f64], room: usize) -> Vec<String> {
    axis.fit(values.iter().copied(), 0.0)
        .ticks(room)
        .into_iter()
        .map(|tick| tick.text)
        .collect()
}

/// Draws what is within a chart's axes on 1000 by 100 pixels.
fn draw_area(chart: &Chart) -> Pixmap {
    let (x, y) = (
        chart.x.fit(chart.x_values(), 0.0),
        chart.y.fit(chart.y_values(), 0.0),
    );
    let area = Area {
        x,
        y,
        width: 1000.0,
        height: 100.0,
    };
    let mut canvas = Canvas::new(area.width, area.height);
    chart
        .raster
        .iter()
        .for_each(|raster| raster.draw(&mut canvas, &area));
    chart
        .series
        .iter()
        .for_each(|series| draw_series(&mut canvas, &area, series, tiny_skia::Color::BLACK));
    canvas.0
}

fn darkest_pixel(picture: &Pixmap) -> (usize, usize) {
    let (index, _) = picture
        .pixels()
        .iter()
        .enumerate()
        .min_by_key(|(_, pixel)| pixel.red())
        .unwrap();
    (index % 1000, index / 1000)
}

#[test]
fn ticks_are_round_numbers_in_the_unit_shown() {
    assert_eq!(
        tick_texts(&Axis::time(), &[-0.21, 0.45], 4),
        ["−0.2", "0.0", "0.2", "0.4"]
    );
    assert_eq!(
        tick_texts(&Axis::mirrored(""), &[-0.21, 0.45], 4),
        ["0.2", "0.0", "0.2", "0.4"]
    );
    assert_eq!(
        tick_texts(&Axis::frequency(), &[0.0, 12e3], 3),
        ["0", "5", "10"]
    );
    assert_eq!(
        tick_texts(&Axis::log(""), &[0.0, 0.01, 100.0], 5),
        ["0.01", "0.1", "1", "10", "100"]
    );
}

#[test]
fn a_probit_axis_is_even_in_standard_deviations() {
    let axis = Axis::probit("").range(0.02275..=0.97725);
    let fitted = axis.fit(std::iter::empty(), 0.0);
    for (rate, fraction) in [(0.15866, 0.25), (0.5, 0.5), (0.84134, 0.75)] {
        assert!((fitted.fraction(rate) - fraction).abs() < 1e-3, "{rate}");
    }
}

#[test]
fn a_brief_call_in_a_long_recording_is_drawn_at_its_time_and_pitch() {
    let mut samples = vec![0.0; 8000 * 200];
    for n in 0..160 {
        samples[8000 * 150 + 800 + n] = (std::f32::consts::TAU * 1020.0 * n as f32 / 8000.0).sin();
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("long.wav");
    write_wav(&path, &samples, 8000).unwrap();
    let from_file = Chart::spectrogram_of_file(&path, AudioOptions::default()).unwrap();
    for chart in [
        Chart::spectrogram(&samples, 8000, 3600.0).unwrap(),
        from_file,
    ] {
        let (x, y) = darkest_pixel(&draw_area(&chart));
        assert!(x == 750 && y.abs_diff(74) <= 1, "{x}, {y}");
    }
}

#[test]
fn categories_run_down_and_numbers_run_up() {
    let values = DMatrix::from_fn(2, 4, |row, column| f64::from((row, column) == (0, 3)));
    let table = Chart::heat_map(
        &values,
        Axis::linear(""),
        Axis::categories("", ["a", "b"]),
        "",
    );
    let graph = Chart::heat_map(&values, Axis::linear(""), Axis::linear(""), "");
    assert_eq!(darkest_pixel(&draw_area(&table)), (750, 0));
    assert_eq!(darkest_pixel(&draw_area(&graph)), (750, 50));
}

#[test]
fn steps_hold_their_value_and_nan_leaves_a_gap() {
    let points = [(0.0, 5.0), (4.0, f64::NAN), (6.0, 2.0), (10.0, f64::NAN)];
    let picture =
        draw_area(&Chart::track(Axis::linear("").range(0.0..=10.0)).series(Series::steps(points)));
    let inked_rows = |x| {
        (0..100)
            .filter(|&y| picture.pixel(x, y).unwrap().red() == 0)
            .collect::<Vec<_>>()
    };
    assert_eq!(
        [inked_rows(300), inked_rows(500), inked_rows(900)],
        [vec![49, 50], vec![], vec![79, 80]]
    );
}

#[test]
fn a_bare_spectrogram_refuses_a_rate_of_zero() {
    let refusal = bare_spectrogram(&[0.0; 100], 0, 4000.0, 10);
    assert!(matches!(refusal, Err(Error::Dsp(_))));
}

#[test]
fn long_text_is_cut_to_fit() {
    let text = Text::within(&"鶯 warbler\n".repeat(500), 20.0, 300.0);
    assert!((250.0..=300.0).contains(&text.width), "{}", text.width);
}

#[test]
fn a_figure_is_saved_as_png_and_an_empty_one_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("site/figure.png");
    assert!(Figure::stack([]).save(&path).is_err() && !path.exists());
    Figure::stack([
        Chart::spectrogram(&[], 8000, 0.0).unwrap(),
        Chart::waveform(&[], 8000, 0.0),
    ])
    .save(&path)
    .unwrap();
    let picture = Pixmap::load_png(&path).unwrap();
    assert!(picture.width() > 1600 && is_saved_figure(&path));
    picture.save_png(&path).unwrap();
    assert!(!is_saved_figure(&path));
}

#[test]
fn a_recording_is_not_replaced_even_if_it_is_misnamed_or_cannot_be_decoded() {
    let folder = tempfile::tempdir().unwrap();
    let [misnamed, undecodable] = ["dawn.png", "dusk.amr"].map(|name| folder.path().join(name));
    write_wav(&misnamed, &[0.5; 100], 8000).unwrap();
    std::fs::write(&undecodable, "#!AMR\n").unwrap();
    for path in [misnamed, undecodable] {
        let refusal = Chart::waveform(&[], 8000, 0.0).save(&path);
        assert!(matches!(refusal, Err(Error::WouldReplaceRecording(_))));
    }
}

fn odd_number() -> impl Strategy<Value = f64> {
    prop_oneof![
        -2.0..2.0,
        prop::num::f64::ANY,
        Just(0.0),
        Just(f64::NAN),
        Just(f64::INFINITY)
    ]
}

fn odd_axis() -> impl Strategy<Value = Axis> {
    let kinds = vec![
        Axis::time(),
        Axis::log("y"),
        Axis::probit(""),
        Axis::categories("", [""; 0]),
        Axis::categories("", 0..3),
    ];
    (prop::sample::select(kinds), odd_number(), odd_number())
        .prop_map(|(axis, low, high)| axis.range(low..=high))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_data_can_be_drawn(
        points in prop::collection::vec((odd_number(), odd_number()), 0..6),
        (x, y) in (odd_axis(), odd_axis()),
        label in ".{0,40}",
        is_heat_map: bool,
    ) {
        let values = DMatrix::from_fn(points.len(), 2, |row, _| points[row].0);
        let chart = if is_heat_map { Chart::heat_map(&values, x, y, &label) } else { Chart::new(x, y) };
        let span = |&(a, b): &(f64, f64)| Segment { band: Some(Band { low_hz: a, high_hz: b }), ..Segment::new(a, b, &label) };
        let chart = chart
            .spans(&points.iter().map(span).collect::<Vec<_>>())
            .series(Series::steps(points.clone()).dashed())
            .series(Series::line_with_dots(points).named(&label));
        let picture = Figure::grid([chart], 3).title(label).draw().0;
        prop_assert!(picture.width() < 2500 && picture.height() < 2500);
    }
}

/// Three seconds at 16 kHz: a hum at `hum_hz`, a little hiss, and a whistle at 4 kHz and 2 s that
/// is 46 dB fainter than the hum.
fn whistle_under_hum(hum_hz: f32) -> Vec<f32> {
    let mut state = 1u32;
    let sample = |n: u16| {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        let tone =
            |hz: f32| (std::f64::consts::TAU * f64::from(hz) * f64::from(n) / 16e3).sin() as f32;
        let whistle = if (31_000..33_000).contains(&n) {
            tone(4000.0)
        } else {
            0.0
        };
        let fade = (f32::from(n.min(47_999 - n)) / 4000.0).min(1.0);
        0.8 * fade * tone(hum_hz) + 0.004 * whistle + 0.002 * (state as f32 / 4.3e9 - 0.5)
    };
    (0..48_000).map(sample).collect()
}

#[test]
fn a_faint_call_shows_beside_rumble_and_over_its_background_beside_any_hum() {
    let chart = |hum_hz| Chart::spectrogram(&whistle_under_hum(hum_hz), 16_000, 0.0).unwrap();
    let lightest_in_whistle = |chart: &Chart| {
        let picture = draw_area(chart);
        let red = |x, y| picture.pixel(x, y).unwrap().red();
        (650..680)
            .map(|x| red(x, 49).min(red(x, 50)))
            .max()
            .unwrap()
    };
    assert!(lightest_in_whistle(&chart(20.0)) < 130);
    assert!(lightest_in_whistle(&chart(1000.0)) > 130);
    assert!(lightest_in_whistle(&chart(1000.0).over_background()) < 130);
}

#[test]
fn stretches_of_a_file_keep_their_times() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("dusk.wav");
    write_wav(&path, &whistle_under_hum(0.0), 16_000).unwrap();
    let stretches = [1.9..2.9, 1.2..2.2, 2.5..9.0, 8.0..9.0];
    let charts =
        Chart::spectrograms_of_stretches(&path, AudioOptions::default(), &stretches).unwrap();
    for (chart, middle) in charts.iter().zip([100, 800]) {
        let (x, y) = darkest_pixel(&draw_area(chart));
        assert!(x.abs_diff(middle) < 65 && y.abs_diff(50) < 2, "{x} {y}");
    }
    assert_eq!(charts[2].x.given_range(), Some((2.5, 3.0)));
    let (upper, lower) = (Figure::stack([charts[0].clone()]), Figure::grid(charts, 4));
    let height = |figure: &Figure| figure.draw().0.height();
    assert_eq!(height(&upper) + height(&lower), height(&upper.above(lower)));
}
