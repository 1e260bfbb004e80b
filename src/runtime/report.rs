//! A posterior as one self-contained page.

use super::figures::{self, Extras};
use super::posterior::{Posterior, named};
use super::{show, summaries};
use crate::base::Result;
use crate::lower::Shape;
use crate::plot::svg::{escaped, render};
use crate::plot::{Figure, Panel, Style};

const STYLE: &str = "body{font:15px/1.5 system-ui,sans-serif;color:#222;max-width:70rem;margin:2rem auto;padding:0 1rem}\
    svg{max-width:100%;height:auto}table{border-collapse:collapse}th,td{padding:.2rem .7rem;text-align:right;border-bottom:1px solid #ddd}\
    th:first-child,td:first-child{text-align:left}pre{background:#f5f5f5;padding:1rem;overflow:auto}\
    .verdict{padding:.6rem 1rem;border-left:4px solid #009e73;background:#f5f5f5}.doubt{border-color:#d55e00}";

/// Readings against their predictions, and the residuals in units of the predictive sd.
fn data_fit(posterior: &Posterior, name: &str, data: &[f64]) -> Result<Figure> {
    let predicted = posterior.realise(named(&posterior.names, name)?)?;
    let (mean, sd) = (summaries::mean(&predicted)?.listed()?, summaries::sd(&predicted)?.listed()?);
    let present = || data.iter().zip(mean.iter().zip(&sd).cycle()).filter(|(reading, _)| !reading.is_nan());
    let mut fit = Panel { title: name.into(), labels: ["predicted".into(), "observed".into()], ..Panel::default() };
    fit.series(present().map(|(&reading, (&mean, _))| [mean, reading]), Style::Dots, "");
    fit.series(fit.bounds()[0].map(|end| [end; 2]), Style::Dashed, "");
    let scores: Vec<f64> =
        present().map(|(reading, (mean, sd))| if *sd > 0.0 { (reading - mean) / sd } else { 0.0 }).collect();
    let residuals = Panel {
        title: name.into(),
        labels: ["residual / predictive sd".into(), "density".into()],
        ..figures::of_values(&scores, None, None)
    };
    Ok(Figure { panels: vec![fit, residuals], columns: 2 })
}

pub fn page(posterior: &Posterior, name: &str) -> Result<String> {
    // A picture that cannot be drawn, as on a graph without coordinates, gives way to the reason.
    let picture = |figure: Result<Figure>| {
        crate::base::interrupt::check()?;
        Ok::<_, crate::base::Fault>(figure.map_or_else(
            |fault| format!("<p>No picture: {}.</p>\n", escaped(&fault.message)),
            |figure| format!("<div>{}</div>\n", render(&figure)),
        ))
    };
    let row = |(at, cells): (usize, &Vec<String>)| {
        let tag = if at == 0 { "th" } else { "td" };
        format!(
            "<tr>{}</tr>\n",
            cells.iter().map(|cell| format!("<{tag}>{}</{tag}>", escaped(cell))).collect::<String>()
        )
    };
    let table: String = show::summary_rows(posterior.main_names())?.iter().enumerate().map(row).collect();
    let mut unknowns = String::new();
    for (name, draws) in posterior.main_names() {
        let figure = draws.and_then(|draws| {
            let mut figure = figures::of_quantity(&draws, &Extras::default())?;
            if matches!(draws.shape, Shape::Number) && posterior.figures.acceptance.is_some() {
                figure = Figure { panels: vec![figure.panels.remove(0), figures::trace(&draws)?], columns: 2 };
            }
            figures::entitle(&mut figure, name);
            Ok(figure)
        });
        unknowns += &picture(figure)?;
    }
    let fits = posterior
        .observed
        .iter()
        .map(|(name, data)| picture(data_fit(posterior, name, data)))
        .collect::<Result<String>>()?;
    let (name, verdict, script) = (escaped(name), escaped(&posterior.verdict), escaped(&posterior.script));
    let (doubt, seed, version) =
        (if verdict.starts_with("NOT") { " doubt" } else { "" }, posterior.seed, env!("CARGO_PKG_VERSION"));
    Ok(format!(
        "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<meta name=\"viewport\" content=\"width=device-width\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <title>Posterior {name}</title>\n<style>{STYLE}</style>\n<h1>Posterior {name}</h1>\n<p class=\"verdict{doubt}\">{verdict}</p>\n\
         <h2>Summary and diagnostics</h2>\n<table>\n{table}</table>\n<p>For a field, each figure shows its range over the nodes, and each diagnostic its worst node.</p>\n\
         <h2>Unknowns and solutions</h2>\n{unknowns}<h2>Fit to the data</h2>\n{fits}\
         <h2>Script</h2>\n<pre>{script}</pre>\n<p>Seed {seed}. Kirch {version}.</p>\n</html>\n"
    ))
}
